package pages

import "github.com/syncsleuth/syncsleuth/services/internal/consoleurl"

func (v *view) installation() error {
	status, err := v.reader.Status(v.ctx)
	if err != nil {
		return err
	}
	return v.show(page{Title: "Status", Section: consoleurl.Status, Body: v.statusPage(status)})
}
