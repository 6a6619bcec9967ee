// Memory for faster products, when there may be little of it.
#pragma once

#include "core/runtime/job.hpp"

namespace towline {

// Whether products of this type take many times as long without a workspace.
bool depends_on_workspace(const Job& job, Type type);

// As Job::spare. But where products depend on it, it is most of what is left rather than nothing.
Workspace workspace_for(Job& job, Type type, int64_t wanted);

// What work in slabs leaves of `room` for products of this size.
int64_t room_for_products(const Job& job, const ProductSize& size, int64_t room);

}  // namespace towline
