from ctxviz.ui import controls, inputs, runs, trails_page, url
from ctxviz.views.selection import Selection

library = inputs.library(Selection(source=url.selection().source))
controls.watch(library)
runs.show_refusal()
if library.entries:
    controls.offer_home()
    trails_page.listing(library)
    trails_page.manage(library)
else:
    controls.say_empty(library)
if library.is_database:
    trails_page.threads(library)
