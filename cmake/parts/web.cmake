# The scripts and styles that are built into the program.
embed(src/formats/svg.c flame-svg.js web/svg/flame.js)

find_file(CHART_JS chart.min.js PATHS /usr/share/javascript/chart.js REQUIRED
          DOC "Chart.js 3, as one script")
# The pages' scripts share one scope. main.js starts them, so it comes last.
file(GLOB PAGE_SCRIPTS CONFIGURE_DEPENDS web/app/*.js)
embed(src/web/page.c app.js ${PAGE_SCRIPTS} web/main.js)
embed(src/web/page.c app.css web/style.css)
embed(src/web/page.c chart.js ${CHART_JS})
