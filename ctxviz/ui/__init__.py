"""The dashboard. Only this package and the pages import Streamlit."""
