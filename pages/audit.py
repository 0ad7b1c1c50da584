from ctxviz.ui import audit_page, controls, inputs, url
from ctxviz.ui.navigation import page

with page():
    audit_page.ways_in()
    library = inputs.library(url.selection())
    with controls.following(library):
        if (scene := audit_page.chosen_audit(library)) and (audit := scene.audit):
            audit_page.verdict(library, scene, audit)
            audit_page.findings(scene, audit)
            audit_page.links(scene, audit)
