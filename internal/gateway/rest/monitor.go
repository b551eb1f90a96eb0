package rest

import (
	"cmp"
	_ "embed"
	"net/http"
	"time"

	"github.com/weir/weir/internal/access"
	"github.com/weir/weir/internal/service/api"
	"github.com/weir/weir/internal/service/metrics"
)

//go:embed openapi.yaml
var openAPI string

func getOpenAPI(c *call) error {
	c.write(http.StatusOK, "application/yaml", []byte(openAPI))
	return nil
}

// getHealth tells anyone whether events would be taken. The cause may name a path, so only its kind is given.
func getHealth(c *call) error {
	err := c.door.Health()
	switch api.CodeOf(err) {
	case "":
		return c.reply(http.StatusOK, map[string]string{"status": "ok"}, nil)
	case api.Unavailable:
		return err
	case api.DiskFull:
		return api.Errorf(api.Unavailable, "the disk is nearly full")
	}
	return api.Errorf(api.Unavailable, "the store has failed: see the log")
}

func getVerifyReport(c *call) error {
	report, err := c.door.Verify(c.Context(), c.scope())
	return c.reply(http.StatusOK, report, err)
}

func getUsage(c *call) error {
	usage, err := c.namespace.Usage(c.Context())
	return c.reply(http.StatusOK, usage, err)
}

// getMetrics shows every namespace that the caller may manage, or the one that it names.
func getMetrics(c *call) error {
	names := []string{c.query.Get("namespace")}
	if names[0] == "" && c.door.Gate != nil {
		names = c.door.Gate.Namespaces()
	}
	var namespaces []metrics.Source
	var refusal error
	for _, name := range names {
		grant, err := c.admit(name)
		if err == nil {
			err = grant.Allow(access.Manage)
		}
		if err != nil {
			refusal = cmp.Or(refusal, err)
			continue
		}
		namespace, err := c.namespaceOf(grant)
		if err != nil {
			return err
		}
		namespaces = append(namespaces, namespace)
	}
	if len(namespaces) == 0 {
		return refusal
	}
	handler, err := c.door.Metrics.Handler(c.Context(), namespaces)
	if err == nil {
		c.setWriteDeadline(time.Now().Add(writeTimeout))
		handler.ServeHTTP(c.w, c.Request)
	}
	return err
}
