from ctxviz.ui import controls, trail_page
from ctxviz.ui.panels import notice

library, scene = controls.open_scene(trail_page.text_to_find())
if scene:
    trail_page.header(library, scene)
    if scene.trail:
        trail_page.overview(scene)
    if scene.trail or scene.folder.records or not scene.folder.unread:
        trail_page.inspector(scene, controls.chosen_pricing())
        trail_page.records(scene)
    else:
        notice("Nothing here can be read. The Audit page gives the likely cause, and a remedy.")
    if scene.trail:
        trail_page.savings(scene)
