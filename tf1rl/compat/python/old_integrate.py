"""The names of SciPy's rules of integration that version 1.14 dropped."""

from scipy.integrate import cumulative_trapezoid as cumtrapz
from scipy.integrate import simpson as simps
from scipy.integrate import trapezoid as trapz

__all__ = ["cumtrapz", "simps", "trapz"]
