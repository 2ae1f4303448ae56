from .orders import Stock as Stock
from .running import create_app as create_app
from .running import serve as serve
from .service import Service as Service
