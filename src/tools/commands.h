/* The body of each command, from the folder of its name. commands.c makes the public functions of them. */
#pragma once

#include "tools/tool.h"

Status build_tool(ToolCall *call);
Status run_tool(ToolCall *call);
Status verify_tool(ToolCall *call);
Status eval_tool(ToolCall *call);
Status bench_tool(ToolCall *call);
Status measure_tool(ToolCall *call);
Status inspect_tool(ToolCall *call);
Status export_tool(ToolCall *call);
Status doctor_tool(ToolCall *call);
