package cli

import (
	"errors"
	"io/fs"
	"os"

	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/pipelines"
)

// file is a Weir file. Relative paths in it start from the folder of Path.
type file struct {
	Path string `json:"path"`
	// Text is nil for a file that is read from Path each time it is loaded.
	Text []byte `json:"text"`
}

func filesAt(paths []string) []file {
	files := make([]file, len(paths))
	for i, path := range paths {
		files[i].Path = path
	}
	return files
}

func (f file) read() ([]byte, error) {
	if f.Text != nil {
		return f.Text, nil
	}
	text, err := os.ReadFile(f.Path)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	if err != nil {
		return nil, mistakef("cannot read %s: %v", f.Path, err)
	}
	return text, nil
}

// load checks the files, and reports all that it finds in any of them.
func (a *app) load(files ...file) ([]*plan.Plan, error) {
	var plans []*plan.Plan
	language := a.options().Language(os.LookupEnv)
	language.Kafka, language.KafkaPrefix, language.Some = a.kafka, a.kafkaPrefix, len(a.choices.Only) > 0
	for _, f := range files {
		text, err := f.read()
		if err != nil {
			a.sayf("weir: %v", err)
			continue
		}
		p, findings := pipelines.Load(f.Path, text, language)
		for _, finding := range findings {
			a.sayf("%s", finding)
		}
		if p != nil && p.Kafka == nil && a.kafkaPrefix != "" {
			return nil, errLonePrefix()
		}
		if p != nil {
			plans = append(plans, p)
		}
	}
	if len(plans) < len(files) {
		return nil, exit(exitMistake)
	}
	return plans, nil
}
