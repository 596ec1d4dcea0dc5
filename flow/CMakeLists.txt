troupe_add_library(flow PUBLIC Threads::Threads)
# A fused multiply-add would change the Tick in which a wait is due.
target_compile_options(troupe_flow PRIVATE -ffp-contract=off)
