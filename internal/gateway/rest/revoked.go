package rest

import (
	"encoding/xml"
	"net/http"
)

func listRevoked(c *call) error {
	names, err := c.namespace.Revoked(c.Context(), c.PathValue("topic"))
	return c.reply(http.StatusOK, names, err)
}

// revokeNamed goes by the path. The body that Event Hubs clients send says the same.
func (c *call) revokeNamed() error {
	if _, err := c.body(); err != nil {
		return err
	}
	return c.namespace.Revoke(c.Context(), c.PathValue("topic"), c.PathValue("publisher"))
}

func revoke(c *call) error { return c.reply(http.StatusCreated, struct{}{}, c.revokeNamed()) }

func resume(c *call) error {
	if _, err := c.body(); err != nil {
		return err
	}
	return c.done(c.namespace.Resume(c.Context(), c.PathValue("topic"), c.PathValue("publisher")))
}

type atomFeed struct {
	XMLName xml.Name `xml:"http://www.w3.org/2005/Atom feed"`
	Entries []atomEntry
}

type atomEntry struct {
	XMLName xml.Name `xml:"http://www.w3.org/2005/Atom entry"`
	Title   string   `xml:"title"`
	Content struct {
		Type        string `xml:"type,attr"`
		Description struct {
			Name string
		} `xml:"http://schemas.microsoft.com/netservices/2010/10/servicebus/connect RevokedPublisherDescription"`
	} `xml:"content"`
}

func entryOf(publisher string) atomEntry {
	entry := atomEntry{Title: publisher}
	entry.Content.Type, entry.Content.Description.Name = "application/xml", publisher
	return entry
}

func (c *call) replyInAtom(status int, value any) error {
	body, err := xml.Marshal(value)
	if err == nil {
		c.write(status, "application/atom+xml;charset=utf-8", body)
	}
	return err
}

func revokeAsAtom(c *call) error {
	if err := c.revokeNamed(); err != nil {
		return err
	}
	return c.replyInAtom(http.StatusCreated, entryOf(c.PathValue("publisher")))
}

func listRevokedAsAtom(c *call) error {
	names, err := c.namespace.Revoked(c.Context(), c.PathValue("topic"))
	if err != nil {
		return err
	}
	var feed atomFeed
	for _, name := range names {
		feed.Entries = append(feed.Entries, entryOf(name))
	}
	return c.replyInAtom(http.StatusOK, feed)
}
