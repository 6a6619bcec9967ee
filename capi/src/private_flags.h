/* Flags of a call that only the bindings in this project give. They may change in any release. */
#pragma once

/* tow_lu_factor gives a square matrix the warnings that tow_factor would. */
enum { TOW_PRIVATE_JUDGE_FACTORS = 1 << 16 };
