/* What the commands that change an installed file say and note afterwards. */
#pragma once

#include "cli/cli.h"
#include "deploy/deploy.h"

/* Says what `path` holds now and who still runs the old code, and notes it in the store. */
bool cli_report_deployed(Cli *cli, const char *path, GError **error);

/* The same after a rollback. A store that is away only warns. */
void cli_report_rolled_back(Cli *cli, const Deployment *deployment);
