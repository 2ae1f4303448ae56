from .forecaster import Forecaster as Forecaster
from .tables import Forecast as Forecast
from .tables import forecast_table as forecast_table
from .verdict import ForecastVerdict as ForecastVerdict
