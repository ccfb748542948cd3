#include "optimize/recording.h"

Profile *record_trial(Trial *trial, const RecorderOptions *options, const Monitor *monitor,
                      GError **error)
{
    RecorderOptions recorder = *options;
    recorder.target = (RecordTarget){.command = &trial->options};
    recorder.monitor = monitor;
    Profile *profile = record_profile(&recorder, 0, &trial->result, error);
    trial->opened = trial->stand_in && stand_in_was_opened(trial->stand_in);
    return profile;
}
