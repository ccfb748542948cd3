#pragma once

#include "record/recorder.h"
#include "trial/trial.h"

/* Runs a trial that has not started under the recorder, whose target and monitor are set here. */
Profile *record_trial(Trial *trial, const RecorderOptions *options, const Monitor *monitor,
                      GError **error);
