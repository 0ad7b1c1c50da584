import streamlit as st

from ctxviz.ui import navigation, server


def navigate() -> None:
    navigation.show(st.navigation(navigation.pages(), position="top"))


app = st.App(navigate, routes=server.ROUTES, middleware=server.MIDDLEWARE, lifespan=server.lifespan)
