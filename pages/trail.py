from ctxviz.ui import controls, trail_page
from ctxviz.ui.navigation import page

with page(), controls.opened_scene(trail_page.text_to_find()) as (library, scene):
    if scene:
        trail_page.header(library, scene)
        if scene.trail:
            trail_page.overview(scene)
        trail_page.inspector(scene, controls.chosen_pricing())
        trail_page.records(scene)
        if scene.trail:
            trail_page.savings(scene)
