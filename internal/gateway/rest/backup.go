package rest

import "slices"

// scope gives the folder's owner every namespace, unless one is named. A key opens only its own.
func (c *call) scope() string {
	if c.door.Gate != nil {
		return c.grant.Namespace()
	}
	return c.query.Get("namespace")
}

func getBackup(c *call) error {
	s := &stream{call: c, contentType: "application/octet-stream"}
	_, err := c.door.Backup(c.Context(), c.scope(), chunkedWriter{s})
	if err == nil || !s.started {
		return err
	}
	// The backup's last frame tells the client.
	c.door.Logger.Warn("a backup did not finish", "client", c.RemoteAddr, "cause", c.withCause(err))
	return nil
}

// chunkedWriter gives a slow reader its time anew for each part of a large write.
type chunkedWriter struct{ stream *stream }

func (p chunkedWriter) Write(data []byte) (n int, err error) {
	for chunk := range slices.Chunk(data, chunkBytes) {
		if err := p.stream.write(chunk, false); err != nil {
			return n, err
		}
		n += len(chunk)
	}
	return n, nil
}
