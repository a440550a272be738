// Package browser goes through the console's pages and actions in Chromium, against the four services as processes.
// It needs chromium on PATH and axe-core's script in $AXE_CORE, which .ci/programs.sh provides. With -screenshots DIR
// it also saves a picture of each page.
package browser
