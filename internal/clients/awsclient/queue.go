package awsclient

import (
	"cmp"
	"context"
	"regexp"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/weir/weir/engine/flow"
)

const regionName = `([a-z]+(?:-[a-z]+)+-\d+)`

var (
	queuePath  = regexp.MustCompile(`^(/[^/]+)+/[\w-]{1,80}(\.fifo)?$`)
	amazonHost = regexp.MustCompile(`\.(amazonaws\.com(\.cn)?|api\.aws)\.?$`)
	// queueRegion finds a region in the forms sqs.REGION.HOST, REGION.queue.HOST and HOST/queue/REGION/.
	queueRegion = regexp.MustCompile(`\bsqs(?:-fips)?\.` + regionName +
		`\.|^` + regionName + `\.queue\.|/queue/` + regionName + `/`)
)

// Queue is the settings that the sqs source and sink share.
type Queue struct {
	URL string `key:"url" required:"true" doc:"The queue's URL. One that ends in .fifo is a FIFO queue's."`
	Account
}

// Check reports the mistakes in the settings.
func (q Queue) Check(c flow.Checker) {
	q.Account.Check(c)
	if address := webAddress(q.URL); address == nil || !queuePath.MatchString(address.Path) {
		c.Errorf("url", `"url" is not a queue's URL, like https://sqs.eu-west-1.amazonaws.com/123456789012/orders`)
	}
}

// IsFIFO reports whether the queue keeps order and drops duplicates.
func (q Queue) IsFIFO() bool { return strings.HasSuffix(q.URL, ".fifo") }

// Connect makes a client for the queue's region and host. It makes no request.
func (q Queue) Connect(ctx context.Context) (*sqs.Client, error) {
	address := webAddress(q.URL)
	host := strings.ToLower(address.Hostname())
	if q.Endpoint == "" && !amazonHost.MatchString(host) {
		// The SDK takes no host from a queue's URL, and would send an emulator's requests to AWS.
		q.Endpoint = address.Scheme + "://" + address.Host
	}
	region := ""
	if match := queueRegion.FindStringSubmatch(host + address.Path); match != nil {
		region = cmp.Or(match[1:]...)
	}
	config, err := q.Load(ctx, region)
	if err != nil {
		return nil, err
	}
	return sqs.NewFromConfig(config), nil
}
