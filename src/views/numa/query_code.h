/* The queries about addresses and instructions. */
#pragma once

#include "views/numa/query_call.h"

void answer_relative_address(QueryCall *call);
void answer_address_of_symbol(QueryCall *call);
void answer_disassembly(QueryCall *call);
void answer_disassembly_map(QueryCall *call);
void answer_instruction_stats(QueryCall *call);
