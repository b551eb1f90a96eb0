// Package bucket keeps files that never change in a folder, on S3 or in Azure Blob Storage.
package bucket

import (
	"context"
	"errors"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/weir/weir/engine/flow"
)

// Bucket is the files below a URL. Names have slashes, and start from the top of
// the store. It is safe for concurrent use.
type Bucket interface {
	// Root is what the names of its files start with. It is empty or ends in a slash.
	Root() string
	// Stage makes a file to be filled and given to Put. What owner staged before a crash is removed.
	Stage(owner string) (*os.File, error)
	// Put makes a staged file appear, whole and durable. It fails if the name is taken.
	Put(ctx context.Context, name string, staged *os.File, size int64) error
	// Size gives [io/fs.ErrNotExist] when there is no such file.
	Size(ctx context.Context, name string) (int64, error)
	// List visits every file, in no given order.
	List(ctx context.Context, visit func(name string, size int64) error) error
	// Read fills p from offset on.
	Read(ctx context.Context, name string, p []byte, offset int64) error
}

// Discard is due for each staged file, whether it was put or not.
func Discard(staged *os.File) {
	staged.Close()
	_ = os.Remove(staged.Name()) // it may be gone
}

// Settings says where a bucket is.
type Settings struct {
	URL              string      `key:"url" shape:"scalar" required:"true" doc:"file://FOLDER, s3://BUCKET/PREFIX or azblob://CONTAINER/PREFIX."`
	Endpoint         flow.Secret `key:"endpoint" doc:"For S3: the URL of a service other than Amazon's."`
	Region           string      `key:"region" doc:"For S3. When absent, that of the environment."`
	AccessKeyID      flow.Secret `key:"access_key_id" doc:"For S3. When absent, credentials are found as the AWS command line finds them."`
	SecretAccessKey  flow.Secret `key:"secret_access_key" doc:"Goes with access_key_id."`
	SessionToken     flow.Secret `key:"session_token" doc:"Goes with temporary keys."`
	ConnectionString flow.Secret `key:"connection_string" doc:"For Azure: that of the storage account, with a key or a shared access signature."`
}

// Opener makes a bucket ready. It does not yet reach the store.
type Opener func(context.Context) (Bucket, error)

// Check reports the mistakes in s.
func (s Settings) Check(c flow.Checker) Opener {
	scheme, rest, _ := strings.Cut(s.URL, "://")
	for key, misplaced := range map[string]bool{
		"endpoint": s.Endpoint != "" && scheme != "s3", "region": s.Region != "" && scheme != "s3",
		"access_key_id": s.AccessKeyID != "" && scheme != "s3", "connection_string": s.ConnectionString != "" && scheme != "azblob",
	} {
		if misplaced && rest != "" {
			c.Errorf(key, "%q does not go with a %s:// URL: remove it", key, scheme)
		}
	}
	if (s.AccessKeyID == "") != (s.SecretAccessKey == "") {
		c.Errorf("", `"access_key_id" and "secret_access_key" go together: give both or neither`)
	}
	name, root, _ := strings.Cut(rest, "/")
	root = strings.Trim(root, "/")
	if root != "" {
		root += "/"
	}
	switch {
	case scheme == "file" && rest != "":
		return s.checkFolder(rest, c)
	case scheme != "s3" && scheme != "azblob" || name == "":
		c.Errorf("url", `"url" must be like file://archive, file:///var/archive, s3://bucket/prefix or `+
			`azblob://container/prefix`)
	case strings.ContainsAny(name, "@:") || strings.Contains(rest, "?"):
		c.Errorf("url", `"url" takes no host, password or query: `+
			`use the keys endpoint, region, access_key_id, secret_access_key or connection_string`)
	case scheme == "s3":
		return s.checkS3(name, root, c)
	default:
		return s.checkAzure(name, root, c)
	}
	return nil
}

func (Settings) checkFolder(path string, c flow.Checker) Opener {
	if plain, err := url.PathUnescape(path); err == nil {
		path = plain
	}
	if len(path) > 1 && filepath.VolumeName(path[1:]) != "" { // as in file:///C:/archive
		path = path[1:]
	}
	path = string(c.Resolve(path))
	return func(context.Context) (Bucket, error) {
		absolute, err := filepath.Abs(path)
		return &folder{path: absolute}, err
	}
}

func readBody(body io.ReadCloser, p []byte) error {
	_, err := io.ReadFull(body, p)
	return errors.Join(err, body.Close())
}
