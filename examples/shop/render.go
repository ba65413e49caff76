package main

import (
	"bytes"
	"embed"
	"html/template"
	"net/http"
	"time"
)

//go:embed templates
var templateFiles embed.FS

var templateFuncs = template.FuncMap{
	"voucherPath": voucherPath,
	"orderPath":   orderPath,
	"loginPath":   loginPath,
	"money":       formatMoney,
	"shopName":    shopName,
	"localTime":   func(t time.Time) string { return t.Local().Format("2 Jan 2006, 15:04 MST") },
	"isoTime":     func(t time.Time) string { return t.Format(time.RFC3339Nano) },
}

var (
	offersTemplate    = parsePage("offers.html")
	saleTemplate      = parsePage("sale.html")
	loginTemplate     = parsePage("login.html")
	orderTemplate     = parsePage("order.html")
	mineTemplate      = parsePage("mine.html")
	backstageTemplate = parsePage("backstage.html")
	providerTemplate  = parsePage("provider.html")
	undecidedTemplate = parsePage("undecided.html")
	failureTemplate   = parsePage("failure.html")
)

func parsePage(file string) *template.Template {
	layout := template.New("layout.html").Funcs(templateFuncs)
	return template.Must(layout.ParseFS(templateFiles, "templates/layout.html", "templates/parts.html", "templates/"+file))
}

// render puts a page into the layout. html/template escapes every value, so a name stays text.
func render[Page any](w http.ResponseWriter, status int, view *template.Template, who *buyer, page Page) error {
	data := struct {
		Buyer *buyer
		Page  Page
	}{who, page}
	var html bytes.Buffer // so that a template that fails sends no half page
	if err := view.Execute(&html, data); err != nil {
		return err
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, err := html.WriteTo(w)
	return err
}
