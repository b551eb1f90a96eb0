package main

import (
	"fmt"
	"io"
)

// The chart's layout, in pixels.
const (
	chartWidth = 640
	chartTop   = 56
	chartLeft  = 120
	longestBar = 460
	barPitch   = 18
)

type bar struct {
	label, fill string
	lead        figure
}

// writeChart draws Weir's throughput as a multiple of Flink's, with a bar for each workload.
func (r results) writeChart(w io.Writer) error {
	var bars []bar
	highest := 1.0
	add := func(suite, fill string, workloads []string) {
		for _, name := range workloads {
			if lead := r.speed(name, "weir", "flink"); lead.value > 0 {
				bars, highest = append(bars, bar{suite + " " + name, fill, lead}), max(highest, lead.value)
			}
		}
	}
	add("Flights", "#1b6ca8", flightQueries())
	add("Nexmark", "#62a8d1", nexmarkNames())
	unit, bottom := longestBar/highest, chartTop+len(bars)*barPitch
	fmt.Fprintf(w, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="12" role="img">
<title>%[3]s</title>
<rect width="100%%" height="100%%" fill="white"/>
<text x="12" y="24" font-size="15" font-weight="bold">%[3]s</text>
`, chartWidth, bottom+12, "Weir's throughput as a multiple of Flink's")
	for i, b := range bars {
		y, length := chartTop+i*barPitch, b.lead.value*unit
		fmt.Fprintf(w, `<text x="%d" y="%d" text-anchor="end">%s</text>`, chartLeft-8, y+11, b.label)
		fmt.Fprintf(w, `<rect x="%d" y="%d" width="%.1f" height="14" fill="%s"/>`, chartLeft, y, length, b.fill)
		fmt.Fprintf(w, `<text x="%.1f" y="%d">%s</text>`+"\n", chartLeft+max(length, unit)+6, y+11, b.lead.format("%.1f×"))
	}
	_, err := fmt.Fprintf(w, `<path d="M%.1f %dV%d" stroke="black" stroke-dasharray="3"/>
<text x="%.1[1]f" y="%[4]d" text-anchor="middle">Flink</text>
</svg>
`, chartLeft+unit, chartTop-6, bottom, chartTop-10)
	return err
}
