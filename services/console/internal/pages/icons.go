package pages

const circle = "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18z"

// icons has the outline of each icon, in a square of 24. The tones have one too, so that colour is never the only sign.
var icons = map[string]string{
	"bad":         circle + "M9 9l6 6M15 9l-6 6",
	"caution":     "M12 4 2.5 20h19zM12 10v4M12 17v.1",
	"busy":        circle + "M12 11v5M12 8v.1",
	"good":        circle + "M8 12.5l3 3 5-6",
	"neutral":     circle + "M8.5 12h7",
	"progress":    circle + "M12 7v5l3 2",
	"application": "M12 3l8 4.5v9L12 21l-8-4.5v-9zM4 7.5l8 4.5 8-4.5M12 12v9",
	"commit":      "M12 8a4 4 0 1 0 0 8 4 4 0 0 0 0-8zM2 12h6M16 12h6",
	"run":         circle + "M10 8.5v7l5.5-3.5z",
	"trends":      "M4 4v16h16M8.5 16v-4M13 16V8M17.5 16v-6",
	"silence":     "M6 17v-6a6 6 0 0 1 12 0v6M4 17h16M10 21h4M3 3l18 18",
	"send":        "M21 3 3 10l7.5 3.5L14 21zM21 3 10.5 13.5",
	"pulse":       "M2 12h5l3-8 4 16 3-8h5",
	"search":      "M11 4a7 7 0 1 0 0 14 7 7 0 0 0 0-14zM16 16l5 5",
	"person":      "M12 4a4 4 0 1 0 0 8 4 4 0 0 0 0-8zM4 21c0-4 3.5-6 8-6s8 2 8 6",
	"copy":        "M9 9h11v11H9zM5 15H4V4h11v1",
	"outside":     "M14 4h6v6M20 4l-9 9M18 14v6H4V6h6",
	"download":    "M12 4v11M7 10l5 5 5-5M4 20h16",
	"cluster":     "M4 4h16v7H4zM4 13h16v7H4zM8 7.5v.1M8 16.5v.1",
	"project":     "M3 5h7l2 3h9v11H3z",
}

// iconOf returns the icon of a badge's word.
func iconOf(word string) string {
	if tone := toneOf(word); tone != "busy" || word == "info" {
		return tone
	}
	return "progress"
}
