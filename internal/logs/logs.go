// Package logs decides what fsmount's log lines look like.
package logs

import (
	"os"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"golang.org/x/term"
)

// Core writes readable lines if file is a terminal, and JSON otherwise.
func Core(file *os.File, level zapcore.LevelEnabler) zapcore.Core {
	config := zap.NewProductionEncoderConfig()
	config.EncodeDuration = zapcore.StringDurationEncoder
	config.EncodeTime = zapcore.RFC3339NanoTimeEncoder
	newEncoder := zapcore.NewJSONEncoder
	if term.IsTerminal(int(file.Fd())) {
		config.EncodeTime = zapcore.TimeEncoderOfLayout(time.TimeOnly)
		config.EncodeLevel = zapcore.CapitalLevelEncoder
		config.ConsoleSeparator = " "
		newEncoder = zapcore.NewConsoleEncoder
	}
	return zapcore.NewCore(newEncoder(config), zapcore.Lock(file), level)
}
