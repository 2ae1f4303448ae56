from prudent.workflows.curves import Curve as Curve
