from ctxviz.ui import controls, trail_page

library, scene = controls.open_scene(trail_page.text_to_find())
if scene:
    trail_page.header(library, scene)
    if scene.trail:
        trail_page.overview(scene)
    trail_page.inspector(scene, controls.chosen_pricing())
    trail_page.records(scene)
    if scene.trail:
        trail_page.savings(scene)
