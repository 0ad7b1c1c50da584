"""The floor for a page: the least that Streamlit and Plotly can show."""

import streamlit as st

st.plotly_chart({"data": [{"type": "bar", "y": [1, 2]}]})
