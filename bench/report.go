package main

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
)

// A report is a table with a row for each figure, and a column for each system or size.
type report struct {
	Case string `json:"case"`
	// Ratio is Rondo's steps/s over the other system's, and LatencyRatio its median
	// time for a step of a lone thread over the other's.
	Ratio        float64                      `json:"ratio,omitempty"`
	LatencyRatio float64                      `json:"latencyRatio,omitempty"`
	Systems      []*system                    `json:"systems,omitempty"`
	Figures      map[string]map[string]spread `json:"figures"`

	rows, columns []string
	samples       map[[2]string][]float64
}

// add takes one more sample of a figure.
func (r *report) add(row, column string, value float64) {
	if r.Figures == nil {
		r.Figures, r.samples = map[string]map[string]spread{}, map[[2]string][]float64{}
	}
	if r.Figures[row] == nil {
		r.rows, r.Figures[row] = append(r.rows, row), map[string]spread{}
	}
	if !slices.Contains(r.columns, column) {
		r.columns = append(r.columns, column)
	}
	cell := [2]string{row, column}
	r.samples[cell] = append(r.samples[cell], value)
	r.Figures[row][column] = spreadOf(r.samples[cell]...)
}

func (r *report) median(row, column string) float64 { return r.Figures[row][column].Median }

func (r *report) print(out io.Writer) error {
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	fmt.Fprintf(table, "%s: median (least to most)\t%s\n", r.Case, strings.Join(r.columns, "\t"))
	for _, row := range r.rows {
		fmt.Fprint(table, row)
		for _, column := range r.columns {
			if figure, ok := r.Figures[row][column]; ok {
				fmt.Fprint(table, "\t", figure)
			} else {
				fmt.Fprint(table, "\t-")
			}
		}
		fmt.Fprintln(table)
	}
	for _, sys := range r.Systems {
		fmt.Fprintf(table, "\n%s, %d at once: %s.", sys.Name, sys.AtOnce, sys.Durability)
		if sys.Setting != "" {
			fmt.Fprintf(table, " Under load %s, and for one thread %s.", sys.Setting, sys.LoneSetting)
		}
	}
	if r.Ratio != 0 {
		fmt.Fprintf(table, "\n\nRondo has %s times the steps/s, and %s times the latency.\n", short(r.Ratio), short(r.LatencyRatio))
	}
	return table.Flush()
}
