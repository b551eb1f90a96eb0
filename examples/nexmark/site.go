package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"time"
)

// Events come in rounds of a person, then auctions, then bids, one each millisecond.
const (
	auctionsInRound = 3
	bidsInRound     = 46
	eventsInRound   = 1 + auctionsInRound + bidsInRound

	firstID       = 1000
	activePeople  = 1000
	openAuctions  = 100
	idsAhead      = 10  // an event may name a person or auction that is yet to come
	hotFor        = 100 // ids, after which another is the hot one
	rareChannels  = 10_000
	tableRows     = 10_000
	longestMillis = 2 * openAuctions * eventsInRound / auctionsInRound // of an auction
)

type person struct {
	ID           int    `json:"id"`
	Name         string `json:"name"`
	EmailAddress string `json:"emailAddress"`
	CreditCard   string `json:"creditCard"`
	City         string `json:"city"`
	State        string `json:"state"`
	DateTime     string `json:"dateTime"`
	Extra        string `json:"extra"`
}

type auction struct {
	ID          int    `json:"id"`
	ItemName    string `json:"itemName"`
	Description string `json:"description"`
	InitialBid  int    `json:"initialBid"`
	Reserve     int    `json:"reserve"`
	DateTime    string `json:"dateTime"`
	Expires     string `json:"expires"`
	Seller      int    `json:"seller"`
	Category    int    `json:"category"`
	Extra       string `json:"extra"`
}

type bid struct {
	Auction  int    `json:"auction"`
	Bidder   int    `json:"bidder"`
	Price    int    `json:"price"`
	Channel  string `json:"channel"`
	URL      string `json:"url"`
	DateTime string `json:"dateTime"`
	Extra    string `json:"extra"`
}

type tableRow struct {
	Key   int    `json:"key"`
	Value string `json:"value"`
}

func tableRowAt(n int) tableRow { return tableRow{n, strconv.Itoa(n)} }

type channel struct{ name, url string }

// site draws the same events on every run.
type site struct {
	dice         *rand.Rand
	common, rare []channel
}

func newSite() *site {
	s := &site{dice: rand.New(rand.NewPCG(1, 2))}
	url := func() string {
		return fmt.Sprintf("https://www.example.com/%s/%s/%s/item.htm?query=1", s.letters(3, 4), s.letters(3, 4), s.letters(3, 4))
	}
	for _, name := range []string{"Apple", "Google", "Facebook", "Baidu"} {
		s.common = append(s.common, channel{name, url()})
	}
	for n := range rareChannels {
		c := channel{fmt.Sprint("channel-", n), url()}
		if s.chance(0.9) {
			c.url += fmt.Sprint("&channel_id=", s.dice.Int32())
		}
		s.rare = append(s.rare, c)
	}
	return s
}

func (s *site) person(round int) person {
	card := func() int { return s.dice.IntN(10_000) }
	return person{
		ID:           firstID + round,
		Name:         pick(s, "Ada", "Bo", "Carmen", "Dev", "Eli", "Freja", "Gus", "Hana") + " " + pick(s, "Berg", "Costa", "Diaz", "Ito", "Novak", "Okafor"),
		EmailAddress: s.letters(3, 6) + "@example.com",
		CreditCard:   fmt.Sprintf("%04d %04d %04d %04d", card(), card(), card(), card()),
		City:         pick(s, "Tucson", "Fresno", "Nampa", "Eugene", "Tacoma", "Laramie"),
		State:        pick(s, "AZ", "CA", "ID", "OR", "WA", "WY"),
		DateTime:     timeOf(round * eventsInRound),
		Extra:        s.padding(135),
	}
}

func (s *site) auction(n int) auction {
	round := n / auctionsInRound
	event := round*eventsInRound + 1 + n%auctionsInRound
	name, description, opening := s.letters(3, 19), s.letters(3, 99), s.price()
	return auction{
		ID:          firstID + n,
		ItemName:    name,
		Description: description,
		InitialBid:  opening,
		Reserve:     opening + s.price(),
		DateTime:    timeOf(event),
		Expires:     timeOf(event + 1 + s.dice.IntN(longestMillis)),
		Seller:      s.id(round, activePeople, 0.75, 0),
		Category:    10 + s.dice.IntN(5),
		Extra:       s.padding(450 - len(name) - len(description)),
	}
}

func (s *site) bid(n int) bid {
	round := n / bidsInRound
	via := pick(s, s.rare...)
	if s.chance(0.5) {
		via = pick(s, s.common...)
	}
	return bid{
		Auction:  s.id((round+1)*auctionsInRound-1, openAuctions, 0.5, 0),
		Bidder:   s.id(round, activePeople, 0.75, 1),
		Price:    s.price(),
		Channel:  via.name,
		URL:      via.url,
		DateTime: timeOf(round*eventsInRound + 1 + auctionsInRound + n%bidsInRound),
		Extra:    s.padding(68),
	}
}

// id is the hot one for that share of the draws, and else any of the recent ones up to the newest.
// The offset lets the hot seller and the hot bidder be different people.
func (s *site) id(newest, recent int, hotShare float64, offset int) int {
	if s.chance(hotShare) {
		return firstID + newest - newest%hotFor + offset
	}
	return firstID + s.between(max(newest-recent+1, 0), newest+idsAhead)
}

// price is in cents, from a dollar to a million, with each order of magnitude as likely.
func (s *site) price() int { return int(math.Round(math.Pow(10, 2+6*s.dice.Float64()))) }

// padding brings an event to the model's mean size.
func (s *site) padding(mean int) string { return s.letters(mean*4/5, mean*6/5) }

func (s *site) letters(least, most int) string {
	text := make([]byte, s.between(least, most))
	for i := range text {
		text[i] = byte(s.between('a', 'z'))
	}
	return string(text)
}

func (s *site) between(least, most int) int { return least + s.dice.IntN(most-least+1) }
func (s *site) chance(p float64) bool       { return s.dice.Float64() < p }

func pick[T any](s *site, among ...T) T { return among[s.dice.IntN(len(among))] }

func timeOf(event int) string {
	opening := time.Date(2025, time.January, 1, 6, 59, 0, 0, time.UTC)
	return opening.Add(time.Duration(event) * time.Millisecond).Format("2006-01-02T15:04:05.000Z")
}
