package records

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// maxFiles is the most files that one source keeps track of.
const maxFiles = 100_000

// pattern is a path or a glob, split into a folder and the rest. Bookmarks are named
// from the folder on, so that they outlast a move of the whole.
type pattern struct {
	folder, rest string
	glob         bool
}

func isGlob(path string) bool { return strings.ContainsAny(path, "*?[{") }

// newPattern takes as much of path literally as exists under that very name.
func newPattern(path string) pattern {
	literal := func(path string) bool {
		_, err := os.Stat(path)
		return err == nil || !isGlob(path)
	}
	p := pattern{filepath.Dir(path), filepath.Base(path), !literal(path)}
	for !literal(p.folder) {
		p.folder, p.rest = filepath.Dir(p.folder), filepath.Base(p.folder)+"/"+p.rest
	}
	p.glob = p.glob && isGlob(p.rest)
	return p
}

func (p pattern) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(p.folder, name)
}

// target names the file that name is a symbolic link to, if it is one. Outside the folder, that is its whole path.
func (p pattern) target(name string) string {
	info, err := os.Lstat(p.path(name))
	if err != nil || info.Mode()&fs.ModeSymlink == 0 {
		return ""
	}
	target := realPath(p.path(name))
	inside, err := filepath.Rel(realPath(p.folder), target)
	if err == nil && filepath.IsLocal(inside) {
		return inside
	}
	return target
}

// realPath gives path from the root and with no links, or nothing if it leads nowhere.
func realPath(path string) string {
	path, _ = filepath.Abs(path)
	path, _ = filepath.EvalSymlinks(path)
	return path
}

func (p pattern) String() string { return p.path(p.rest) }

// entry is a regular file.
type entry struct {
	name string
	info fs.FileInfo
}

func (p pattern) stat(name string) (entry, error) {
	info, err := os.Stat(p.path(name))
	if err == nil && !info.Mode().IsRegular() {
		err = fs.ErrNotExist
	}
	return entry{name, info}, err
}

// list gives the files that match, in name order.
func (p pattern) list() ([]entry, error) {
	names := []string{p.rest}
	if p.glob {
		names = nil
		err := doublestar.GlobWalk(os.DirFS(p.folder), p.rest, func(name string, _ fs.DirEntry) error {
			if !p.isBookkeeping(name) {
				names = append(names, filepath.FromSlash(name))
			}
			if len(names) > maxFiles {
				return fmt.Errorf("more than %d files match", maxFiles)
			}
			return nil
		}, doublestar.WithFilesOnly(), doublestar.WithNoHidden(), doublestar.WithFailOnIOErrors())
		if err != nil {
			return nil, fmt.Errorf("%s: %w", p, err)
		}
		slices.Sort(names)
	}
	var entries []entry
	for _, name := range slices.Compact(names) {
		if e, err := p.stat(name); err == nil {
			entries = append(entries, e)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return entries, nil
}

// within gives all the files of a folder.
func (p pattern) within(folder string) (entries []entry) {
	found, _ := os.ReadDir(p.path(folder)) // a folder that is gone holds no renamed file
	for _, f := range found {
		if e, err := p.stat(filepath.Join(folder, f.Name())); err == nil {
			entries = append(entries, e)
		}
	}
	return entries
}

func (p pattern) errNothing() error {
	if p.glob {
		return fmt.Errorf("no file matches %s", p)
	}
	return fmt.Errorf("%s: no such file", p)
}
