/* The body of each command, from the folder of its name. commands.c makes the public functions of them. */
#pragma once

#include "tools/tool.h"

Status build_tool(Call *call);
Status run_tool(Call *call);
Status verify_tool(Call *call);
Status eval_tool(Call *call);
Status bench_tool(Call *call);
Status measure_tool(Call *call);
Status inspect_tool(Call *call);
Status export_tool(Call *call);
Status doctor_tool(Call *call);
