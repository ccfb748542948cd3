#pragma once

#include "measure/trial.h"
#include "record/recorder.h"

/* Runs a trial that has not started under the recorder, whose target and monitor are set here. */
Profile *record_trial(Trial *trial, const RecorderOptions *options, const Monitor *monitor,
                      GError **error);
