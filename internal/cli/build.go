package cli

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/segmentio/encoding/json"
	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/durable"
	"github.com/weir/weir/pipelines"
)

// A built executable is Weir's own, then a [file] in JSON, then the length of that JSON, then builtMark.
const (
	builtMark   = "\x00weir file 1\x00"
	trailerSize = 8 + len(builtMark)
)

func (a *app) buildCommand() *cobra.Command {
	var output string
	command := &cobra.Command{
		Use:   "build FILE -o NAME",
		Short: "Make one executable that runs a Weir file",
		Long: `Make one executable that holds Weir and FILE. It needs no Go toolchain.

./NAME [flags] is weir run FILE [flags]. Relative paths in the file start from
the folder that it is run in, and ${NAME} takes the environment that it is run in.`,
		Args: argCount(1, 1),
		RunE: func(_ *cobra.Command, args []string) error { return a.build(args[0], output) },
	}
	command.Flags().StringVarP(&output, "output", "o", "", "write the executable to `NAME`")
	_ = command.MarkFlagRequired("output") // it exists
	return command
}

func (a *app) builtCommand(built file) *cobra.Command {
	return a.withRunFlags(func([]string) []file { return []file{built} }, &cobra.Command{
		Use: filepath.Base(os.Args[0]),
		Long: "Run the Weir file " + built.Path + ", which this executable holds.\n" +
			"Relative paths in it start from the current folder.",
		Args: argCount(0, 0),
	})
}

func (a *app) build(path, output string) error {
	text, err := file{Path: path}.read()
	if err != nil {
		return err
	}
	if err := a.checkToBuild(path, text); err != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	if sameFile(output, path) || sameFile(output, self) {
		return mistakef("building would overwrite %s: give -o another name", output)
	}
	if info, err := os.Stat(output); err == nil && !info.Mode().IsRegular() {
		return mistakef("%s is not a file: give -o the name of the executable", output)
	}
	payload, err := json.Marshal(file{Path: filepath.Base(path), Text: text})
	if err != nil {
		return err
	}
	payload = append(binary.BigEndian.AppendUint64(payload, uint64(len(payload))), builtMark...)
	if err := writeExecutable(output, self, payload); err != nil {
		return fmt.Errorf("writing %s: %w", output, err)
	}
	a.sayf("Built %s. Relative paths in the file start from the folder that it is run in.", output)
	return nil
}

// checkToBuild lets variables be unset, as keys belong where the executable runs.
func (a *app) checkToBuild(path string, text []byte) (err error) {
	var unset []string
	_, findings := pipelines.Load(path, text, a.options().Language(func(name string) (string, bool) {
		value, ok := os.LookupEnv(name)
		if !ok {
			unset = append(unset, name)
		}
		return value, ok
	}))
	for _, finding := range findings {
		needed := slices.IndexFunc(unset, func(name string) bool {
			return strings.Contains(finding.Message, "variable "+strconv.Quote(name))
		})
		if needed >= 0 {
			a.sayf("%s:%d: %s must be set when the executable runs.", path, finding.Line, unset[needed])
			continue
		}
		a.sayf("%s", finding)
		if !finding.Warning {
			err = exit(exitMistake)
		}
	}
	return err
}

func sameFile(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}

// writeExecutable replaces output in one step, so that it may be running meanwhile.
func writeExecutable(output, self string, payload []byte) error {
	program, err := os.Open(self)
	if err != nil {
		return err
	}
	defer program.Close()
	return durable.Replace(output, 0o755, func(file *os.File) error {
		_, err := io.Copy(file, io.MultiReader(program, bytes.NewReader(payload)))
		return err
	})
}

// embeddedFile gives the Weir file that this executable holds, or nil.
func embeddedFile() (*file, error) {
	program, length := openTrailer()
	if program == nil {
		return nil, nil
	}
	defer program.Close()
	var built file
	_, err := program.Seek(-length-int64(trailerSize), io.SeekEnd)
	if err == nil {
		err = json.NewDecoder(io.LimitReader(program, length)).Decode(&built)
	}
	if err != nil {
		return nil, fmt.Errorf("the Weir file in this executable is damaged: %w", err)
	}
	return &built, nil
}

// openTrailer gives nil for plain Weir, which must work even where it cannot read itself.
func openTrailer() (program *os.File, length int64) {
	self, err := os.Executable()
	if err == nil {
		program, err = os.Open(self)
	}
	if err != nil {
		return nil, 0
	}
	trailer := make([]byte, trailerSize)
	if _, err = program.Seek(-int64(trailerSize), io.SeekEnd); err == nil {
		_, err = io.ReadFull(program, trailer)
	}
	if err != nil || !bytes.HasSuffix(trailer, []byte(builtMark)) {
		program.Close()
		return nil, 0
	}
	return program, int64(binary.BigEndian.Uint64(trailer))
}
