from ctxviz.ui.navigation import navigate

navigate()
