package timetext

import (
	"math"
	"strconv"
	"time"
)

// Spreadsheet is the format for the day numbers of Excel and its like.
const Spreadsheet = "spreadsheet"

// readDigits reads a date like 20260301, 202603010810 or 20260301081000.
func readDigits(text string) (w wallClock, ok bool) {
	c := cursor{rest: text}
	if c.digits() < len("20060102") {
		return w, false
	}
	c.compact(&w)
	return w, !c.failed && c.rest == "" && w.year >= 1900 && w.year < 2200 && w.isValid()
}

// readDayNumber reads a spreadsheet's count of days, to the millisecond, which is all that it holds.
func readDayNumber(text string) (w wallClock, ok bool) {
	const first, last = 61, 2_958_466 // from March 1900, as spreadsheets take 1900 for a leap year, to the end of 9999
	days, err := strconv.ParseFloat(text, 64)
	if inRange := days >= first && days < last; err != nil || !inRange {
		return w, false
	}
	const daysTo1970 = 25569
	t := time.UnixMilli(int64(math.Round((days - daysTo1970) * secondsPerDay * 1000))).UTC()
	w.setTo(t)
	w.nanos = int64(t.Nanosecond())
	return w, true
}
