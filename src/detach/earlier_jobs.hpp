#pragma once

#include "detach/job_store.hpp"

namespace hold {

// The jobs that `batch` is to come after, by the ids that it was submitted with. One whose folder
// is gone is an error, since an unknown result is no success.
Result<Selections> earlier_jobs(const JobStore& store, const Batch& batch);

// The same for a rerun. Where --after named a label whose jobs failed and have been submitted
// again, it now means the new ones.
Result<Selections> earlier_jobs_for_rerun(const JobStore& store, const Batch& batch);

}  // namespace hold
