package httpapi

import (
	"errors"
	"net/http"

	"github.com/fsmount/fsmount/internal/report"
	"github.com/fsmount/fsmount/namespace"
)

// written answers a change with the file as that left it.
func (c *call) written(info namespace.FileInfo, err error) (any, error) {
	if err != nil {
		return nil, err
	}
	c.setETag(info)
	return report.FileOf(info), nil
}

// admitLength refuses a body that says it is too long for a file, before it is sent.
func (c *call) admitLength() error {
	if c.request.ContentLength <= smallBody {
		return nil
	}
	limits, err := c.ns.Limits(c.ctx)
	if err != nil || c.request.ContentLength <= limits.MaxFileBytes {
		return err
	}
	present, _ := c.ns.Stat(c.ctx, c.path) // what is not there has no size
	return limits.AdmitFile(present.Size, c.request.ContentLength)
}

func (c *call) writeFile() (any, error) {
	matches, err := c.ifMatch()
	if err == nil {
		err = c.admitLength()
	}
	if err != nil {
		return nil, err
	}
	options := []namespace.WriteOption{namespace.Provided(matches)}
	onlyNew := c.request.Header.Get("If-None-Match") == "*"
	if onlyNew {
		options = append(options, namespace.NoClobber())
	}
	info, err := c.ns.WriteFrom(c.ctx, c.path, &c.body, options...)
	if onlyNew && err != nil && kindOf(err) == exists {
		err = refusal{kind{exists.code, http.StatusPreconditionFailed}, err}
	}
	return c.written(info, err)
}

func (c *call) appendBytes() (any, error) {
	if err := c.admitLength(); err != nil {
		return nil, err
	}
	if c.args.flag("line") {
		return c.written(c.ns.AppendLineFrom(c.ctx, c.path, &c.body))
	}
	return c.written(c.ns.AppendFrom(c.ctx, c.path, &c.body))
}

func (c *call) appendRecords() (any, error) {
	text, err := c.wholeBody()
	if err != nil {
		return nil, err
	}
	added, err := c.ns.AppendRecords(c.ctx, c.path, string(text), c.args.flag("unique"))
	return report.Appended(added), err
}

// update makes one change to the file at c.path, if that passes If-Match.
func (c *call) update(hint namespace.Hint, change func(*namespace.Writer) error) error {
	matches, err := c.ifMatch()
	if err != nil {
		return err
	}
	return c.ns.Update(c.ctx, hint, func(w *namespace.Writer) error {
		if err := matches(&w.Reader); err != nil {
			return err
		}
		return change(w)
	})
}

func (c *call) replaceLines() (any, error) {
	text, err := c.wholeBody()
	if err != nil {
		return nil, err
	}
	var info namespace.FileInfo
	err = c.update(namespace.Hint{Path: c.path, Content: true}, func(w *namespace.Writer) (err error) {
		if err = w.ReplaceLines(c.path, int(c.args.number("start", 0)), int(c.args.number("end", 0)), string(text)); err == nil {
			info, err = w.Stat(c.path)
		}
		return err
	})
	return c.written(info, err)
}

func (c *call) removeFile() (any, error) {
	err := c.update(namespace.Hint{Path: c.path}, func(w *namespace.Writer) error { return w.Remove(c.path, c.args.flag("recursive")) })
	if c.excuses(err) {
		return map[string]bool{"removed": false}, nil
	}
	return map[string]bool{"removed": true}, err
}

func (c *call) move() (any, error) {
	return c.written(c.ns.Move(c.ctx, c.args.Get("from"), c.args.Get("to"), c.args.flag("overwrite")))
}

func (c *call) mkdir() (any, error) { return nil, c.ns.Mkdir(c.ctx, c.path) }

// flush relies on Info, which has a live mount save first.
func (c *call) flush() (any, error) {
	if _, err := c.ns.Info(c.ctx); !errors.Is(err, namespace.ErrNoNamespace) {
		return nil, err
	}
	return nil, nil
}
