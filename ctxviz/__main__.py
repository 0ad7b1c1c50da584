from ctxviz.cli import main

main(prog_name="ctxviz")
