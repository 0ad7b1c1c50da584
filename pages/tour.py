from ctxviz.ui import runs, tour_page, url
from ctxviz.ui.navigation import page

with page(), runs.watching(url.selection().run, url.selection().lost):
    if run := runs.find_run(url.selection().run):
        tour_page.step(run)
    else:
        tour_page.welcome()
