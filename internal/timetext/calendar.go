package timetext

import (
	"encoding/binary"
	"unsafe"
)

// ParseWholeSecondUTC is a short cut for the commonest form, 2006-01-02T15:04:05Z.
// It checks and converts eight bytes at a time, and leaves all that is unusual to readCalendar.
func ParseWholeSecondUTC(text string) (nanos int64, ok bool) {
	b := asBytes(text)
	if len(b) != len("2006-01-02T15:04:05Z") {
		return 0, false
	}
	date, okDate := digitPairs(b, dateForm, dateFixed)
	middle, okMiddle := digitPairs(b[8:], middleForm, middleFixed)
	end, okEnd := digitPairs(b[12:], endForm, endFixed)
	year, month, day := int(byte(date))*100+int(byte(date>>16)), int(byte(date>>40)), int(byte(middle))
	hour, minute, second := int(byte(middle>>24)), int(byte(middle>>48)), int(byte(end>>40))
	if !okDate || !okMiddle || !okEnd {
		return 0, false
	}
	isUsualYear := year > 1700 && year < 2200
	isTimeOfDay := hour <= 23 && minute <= 59 && second <= 59
	if !isUsualYear || !isTimeOfDay || month < 1 || month > 12 {
		return 0, false
	}
	if day < 1 || day > 28 && day > daysIn(year, month) {
		return 0, false
	}
	return (int64(daysSinceEpoch(year, month, day))*secondsPerDay + int64(hour*3600+minute*60+second)) * 1e9, true
}

// SortsAsText reports whether text has the form 2006-01-02T15:04:05Z, and no leap second.
// Two such texts are in the order of their instants, so neither need be read to compare them.
func SortsAsText(text string) bool {
	b := asBytes(text)
	if len(b) != len("2006-01-02T15:04:05Z") || b[0] == '0' || b[len("2006-01-02T15:04:")] > '5' {
		return false
	}
	_, okDate := digitPairs(b, dateForm, dateFixed)
	_, okMiddle := digitPairs(b[8:], middleForm, middleFixed)
	_, okEnd := digitPairs(b[12:], endForm, endFixed)
	return okDate && okMiddle && okEnd
}

// The words at bytes 0, 8 and 12 of 2006-01-02T15:04:05Z, and the bytes of each that are no digits.
const (
	dateForm, dateFixed     = "0000-00-", 0xff_00_00_ff_00_00_00_00
	middleForm, middleFixed = "00T00:00", 0x00_00_ff_00_00_ff_00_00
	endForm, endFixed       = "0:00:00Z", 0xff_00_00_ff_00_00_ff_00
)

// digitPairs checks that b starts like form, with digits in all but the bytes
// that fixed marks. Each byte of pairs is the two-digit number that starts there.
func digitPairs(b []byte, form string, fixed uint64) (pairs uint64, ok bool) {
	digits := binary.LittleEndian.Uint64(b) ^ binary.LittleEndian.Uint64(asBytes(form))
	return digits*10 + digits>>8, digits&fixed|(digits|(digits+6*ones))&(0xf0*ones) == 0
}

// readCalendar reads RFC 3339 and its nearest relatives: a date with the year first, then perhaps
// a time of day, then perhaps an offset. Trying one layout after another with time.Parse would
// cost more than all else that is done with an event.
func readCalendar(b []byte, w *wallClock) bool {
	if len(b) < len("2006-01-02") || b[4] != b[7] {
		return false
	}
	if b[4] != '-' && b[4] != '/' {
		return false
	}
	century, year := pair(b, 0), pair(b, 2)
	w.year, w.month, w.day = century*100+year, pair(b, 5), pair(b, 8)
	i := len("2006-01-02")
	if startsTimeOfDay(at(b, i)) && at(b, i+3) == ':' {
		w.hour, w.minute = pair(b, i+1), pair(b, i+4)
		i += len("T15:04")
		if at(b, i) == ':' {
			w.second = pair(b, i+1)
			i += len(":05")
			if isDecimalPoint(at(b, i)) && isDigit(at(b, i+1)) {
				w.nanos, i = readFraction(b, i+1)
			}
		}
	}
	mayBeSerialNumber := i == len("2006-01-02") && at(b, i) == '-'
	if i < len(b) && !mayBeSerialNumber {
		w.offset, w.hasOffset = parseOffset(b[i:])
	}
	isAllRead := i == len(b) || w.hasOffset
	return isAllRead && century <= 99 && year <= 99 && w.isValid()
}

func startsTimeOfDay(c byte) bool { return c == 'T' || c == ' ' || c == 't' }
func isDecimalPoint(c byte) bool  { return c == '.' || c == ',' }

// pair reads two digits. Anything else gives more than 99.
func pair(b []byte, i int) int {
	if i+1 >= len(b) || b[i]-'0' > 9 || b[i+1]-'0' > 9 {
		return 100
	}
	return int(b[i]-'0')*10 + int(b[i+1]-'0')
}

// Billionths reads the digits after a decimal point.
func Billionths(digits string) int64 {
	billionths, _ := readFraction(asBytes(digits), 0)
	return billionths
}

// readFraction reads the digits after a decimal point, as billionths.
func readFraction(b []byte, i int) (billionths int64, end int) {
	for weight := int64(1e8); isDigit(at(b, i)); i, weight = i+1, weight/10 {
		billionths += int64(b[i]-'0') * weight
	}
	return billionths, i
}

// parseOffset reads what follows a time, as seconds east of Greenwich.
func parseOffset(b []byte) (seconds int, ok bool) {
	if at(b, 0) == ' ' {
		b = b[1:]
	}
	switch string(b) {
	case "Z", "z", "UTC", "GMT":
		return 0, true
	}
	hours, minutes := pair(b, 1), 0
	switch {
	case len(b) == len("+0700"), len(b) == len("+07:00") && b[3] == ':':
		minutes = pair(b, len(b)-2)
	case len(b) != len("+07"):
		return 0, false
	}
	seconds = hours*3600 + minutes*60
	if b[0] == '-' {
		seconds = -seconds
	}
	hasSign := b[0] == '+' || b[0] == '-'
	return seconds, hasSign && hours <= 23 && minutes <= 59
}

func daysIn(year, month int) int {
	return daysSinceEpoch(year, month+1, 1) - daysSinceEpoch(year, month, 1)
}

// daysSinceEpoch counts in years that start in March, which puts the leap day last.
func daysSinceEpoch(year, month, day int) int {
	if month < 3 {
		year, month = year-1, month+12
	}
	const daysBefore1970 = 719468
	return year*365 + year/4 - year/100 + year/400 + (153*(month-3)+2)/5 + day - 1 - daysBefore1970
}

// ones has a 1 in each byte.
const ones = 0x0101010101010101

func isDigit(c byte) bool { return c-'0' <= 9 }

// at gives b[i], or 0 past the end.
func at(b []byte, i int) byte {
	if uint(i) < uint(len(b)) {
		return b[i]
	}
	return 0
}

// asBytes shares the memory of s, for reading only.
func asBytes(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }
