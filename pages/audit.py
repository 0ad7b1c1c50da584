from ctxviz.ui import audit_page, controls, inputs, url

audit_page.ways_in()
library = inputs.library(url.selection())
controls.watch(library)
if (scene := audit_page.chosen_audit(library)) and (audit := scene.audit):
    audit_page.verdict(library, scene, audit)
    audit_page.findings(scene, audit)
    audit_page.links(scene, audit)
