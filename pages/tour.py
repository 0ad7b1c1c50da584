from ctxviz.ui import runs, tour_page, url

runs.watch(url.selection().run, url.selection().lost)
if run := runs.find_run(url.selection().run):
    tour_page.step(run)
else:
    tour_page.welcome()
