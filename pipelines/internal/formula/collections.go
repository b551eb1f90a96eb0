package formula

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/weir/weir/engine/event"
)

func makeArray(args []event.Value) (event.Value, error) { return event.Array(args...), nil }

// makeObject takes alternating names and values.
func makeObject(args []event.Value) (event.Value, error) {
	all := make([]event.Member, 0, len(args)/2)
	for pair := range slices.Chunk(args, 2) {
		all = append(all, event.Member{Name: memberName(pair[0]), Value: pair[1]})
	}
	return event.Object(distinctMembers(all)...), nil
}

func memberName(key event.Value) string {
	switch key.Kind() {
	case event.KindString:
		return key.Text()
	case event.KindNil:
		return key.String()
	}
	return string(key.Bytes())
}

// distinctMembers gives each name its first place and its last value. It reuses all.
func distinctMembers(all []event.Member) []event.Member {
	distinct, places := all[:0], map[string]int{}
	for _, m := range all {
		if place, seen := places[m.Name]; seen {
			distinct[place] = m
		} else {
			places[m.Name] = len(distinct)
			distinct = append(distinct, m)
		}
	}
	return distinct
}

func members(objects ...event.Value) []event.Member {
	var all []event.Member
	for _, object := range objects {
		for name, value := range object.Members() {
			all = append(all, event.Member{Name: name, Value: value})
		}
	}
	return distinctMembers(all)
}

func countElements(array event.Value) (n int64) {
	for range array.Elements() {
		n++
	}
	return n
}

func overArray(name string, f func([]event.Value) (event.Value, error)) func(event.Value) (event.Value, error) {
	check := needArray(name)
	return func(v event.Value) (event.Value, error) {
		if _, err := check(v); err != nil {
			return null, err
		}
		if err := checkItems(v); err != nil {
			return null, err
		}
		return f(elements(v))
	}
}

func overMembers(f func(event.Member) event.Value) func(event.Value) (event.Value, error) {
	return func(v event.Value) (event.Value, error) {
		if v.Kind() != event.KindObject {
			return null, errWrongKind
		}
		if err := checkItems(v); err != nil {
			return null, err
		}
		var results []event.Value
		for _, m := range members(v) {
			results = append(results, f(m))
		}
		return event.Array(results...), nil
	}
}

// elementOf makes first or last, which give the element at an index.
func elementOf(name string, index int64) func(event.Value) (event.Value, error) {
	check := needArray(name)
	return func(v event.Value) (event.Value, error) {
		_, err := check(v)
		return elementAt(v, index), err
	}
}

func merge(args []event.Value) (event.Value, error) {
	if slices.ContainsFunc(args, func(v event.Value) bool { return v.Kind() != event.KindObject }) {
		return null, errWrongKind
	}
	return event.Object(members(args...)...), nil
}

func fromPairs(pairs []event.Value) (event.Value, error) {
	var args []event.Value
	for i, pair := range pairs {
		args = slices.AppendSeq(args, pair.Elements())
		if len(args) != 2*(i+1) {
			return null, fmt.Errorf("fromPairs needs arrays of a name and a value, not %s", describe(pair))
		}
	}
	return makeObject(args)
}

func uniq(all []event.Value) (event.Value, error) {
	seen := map[string]bool{}
	return event.Array(slices.DeleteFunc(all, func(v event.Value) bool {
		key := string(v.InstantKey().AppendKey(nil))
		repeated := seen[key]
		seen[key] = true
		return repeated
	})...), nil
}

func sum(all []event.Value) (total event.Value, err error) {
	total = event.Int(0)
	for _, v := range all {
		if v.IsNil() || total.IsNil() {
			return null, nil
		}
		if total, err = add(total, v); err != nil {
			return null, err
		}
	}
	return total, nil
}

// flatten puts the elements of arrays in their place, as min, max, mean and median do with their arguments.
func flatten(args []event.Value) []event.Value {
	if !slices.ContainsFunc(args, func(v event.Value) bool { return v.Kind() == event.KindArray }) {
		return args
	}
	var all []event.Value
	for _, arg := range args {
		if arg.Kind() == event.KindArray {
			all = append(all, flatten(elements(arg))...)
		} else {
			all = append(all, arg)
		}
	}
	return all
}

// extreme is min for the sign -1, and max for 1.
func extreme(sign int) func([]event.Value) (event.Value, error) {
	return func(args []event.Value) (event.Value, error) {
		all := flatten(args)
		if len(all) == 0 || slices.ContainsFunc(all, event.Value.IsNil) {
			return null, nil
		}
		best := all[0]
		for _, v := range all[1:] {
			found, err := order(v, best)
			if err != nil {
				return null, err
			}
			if found == sign {
				best = v
			}
		}
		return best, nil
	}
}

// floats gives the numbers among args, or none if one of them is nil.
func floats(args []event.Value) ([]float64, error) {
	var numbers []float64
	for _, v := range flatten(args) {
		if v.IsNil() {
			return nil, nil
		}
		number, ok := asNumber(v)
		if !ok {
			return nil, errWrongKind
		}
		numbers = append(numbers, number.Float())
	}
	return numbers, nil
}

func mean(args []event.Value) (event.Value, error) {
	numbers, err := floats(args)
	total := 0.0
	for _, f := range numbers {
		total += f
	}
	return event.Float(total / float64(len(numbers))), err
}

func median(args []event.Value) (event.Value, error) {
	numbers, err := floats(args)
	if len(numbers) == 0 {
		return null, err
	}
	slices.Sort(numbers)
	return event.Float((numbers[(len(numbers)-1)/2] + numbers[len(numbers)/2]) / 2), nil
}

// keyed is an element beside what it is sorted by.
type keyed struct{ key, element event.Value }

func sortArray(args []event.Value) (event.Value, error) {
	if args[0].Kind() != event.KindArray {
		return null, errWrongKind
	}
	var all []keyed
	for element := range args[0].Elements() {
		all = append(all, keyed{element, element})
	}
	return sorted(all, args[1:])
}

// sortPairs finishes sortBy, given an array of [key, element].
func sortPairs(args []event.Value) (event.Value, error) { return sorted(unpair(args[0]), args[1:]) }

func unpair(pairs event.Value) (all []keyed) {
	for pair := range pairs.Elements() {
		all = append(all, keyed{elementAt(pair, 0), elementAt(pair, 1)})
	}
	return all
}

// sorted keeps equal keys in their order, and puts nil last.
func sorted(all []keyed, direction []event.Value) (event.Value, error) {
	sign := 1
	if len(direction) > 0 && direction[0].Text() != "asc" {
		sign = -1
		if direction[0].Text() != "desc" {
			return null, errors.New(`the order of a sort must be "asc" or "desc"`)
		}
	}
	var failure error
	slices.SortStableFunc(all, func(a, b keyed) int {
		if a.key.IsNil() || b.key.IsNil() {
			return cmp.Compare(b.key.Kind(), a.key.Kind())
		}
		found, err := order(a.key, b.key)
		failure = cmp.Or(failure, err)
		return found * sign
	})
	results := make([]event.Value, len(all))
	for i, item := range all {
		results[i] = item.element
	}
	return event.Array(results...), failure
}

// groupPairs finishes groupBy, given an array of [key, element].
func groupPairs(pairs event.Value) (event.Value, error) { //nolint:unparam // an operation's signature
	var all []event.Member
	groups := map[string][]event.Value{}
	for _, item := range unpair(pairs) {
		name := memberName(item.key)
		if groups[name] == nil {
			all = append(all, event.Member{Name: name})
		}
		groups[name] = append(groups[name], item.element)
	}
	for i := range all {
		all[i].Value = event.Array(groups[all[i].Name]...)
	}
	return event.Object(all...), nil
}
