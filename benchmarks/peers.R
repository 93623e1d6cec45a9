# One workload in its peer, which must be installed. Usage: Rscript peers.R WORKLOAD SECONDS
# Prints: peer and version, trials, CPU seconds, chance of a claim, mean sample size.

with_adaptr <- function(design) {
  function(trials) {
    results <- adaptr::run_trials(design, trials, base_seed = 1)$trial_results
    c(mean(vapply(results, function(x) x$final_status == "superiority", NA)), mean(vapply(results, `[[`, 0, "final_n")))
  }
}

obrien_fleming <- function() rpact::getDesignGroupSequential(kMax = 5, alpha = 0.025, typeOfDesign = "asOF")

workloads <- list(
  w1 = list("adaptr", 5, function() with_adaptr(adaptr::setup_trial_binom(
    arms = letters[1:4], true_ys = rep(0.25, 4), data_looks = seq(100, 2000, 100), soften_power = 0.5
  ))),
  w2 = list("adaptr", 2, function() with_adaptr(adaptr::setup_trial_binom(
    arms = letters[1:2], true_ys = rep(0.3, 2), data_looks = 20:200, highest_is_best = TRUE
  ))),
  w3 = list("adaptr", 10, function() with_adaptr(adaptr::setup_trial_norm(
    arms = letters[1:4], true_ys = rep(0, 4), sds = rep(1, 4), data_looks = seq(100, 1000, 100),
    soften_power = 0.5, highest_is_best = TRUE
  ))),
  w4 = list("goldilocks", 2, function() function(trials) {
    sims <- goldilocks::sim_trials(
      hazard_treatment = -log(0.5) / 12, hazard_control = -log(0.3) / 12, N_total = 300, lambda = 5,
      interim_look = seq(100, 275, 25), end_of_study = 12, alternative = "less", Fn = 0.1, Sn = 0.9,
      prob_ha = 0.975, N_impute = 100, N_trials = trials, method = "logrank", seed = 1
    )$sims
    c(mean(sims$post_prob_ha > 0.975 & !sims$stop_futility), mean(sims$N_enrolled))
  }),
  w5 = list("rpact", 5000, function() {
    design <- obrien_fleming()
    function(trials) {
      run <- rpact::getSimulationRates(
        design, pi1 = 0.25, pi2 = 0.25, plannedSubjects = seq(200, 1000, 200), maxNumberOfIterations = trials, seed = 1
      )
      c(run$overallReject, run$expectedNumberOfSubjects)
    }
  }),
  w6 = list("rpact", 1000, function() {
    design <- obrien_fleming()
    function(trials) {
      run <- rpact::getSimulationSurvival(
        design, median2 = 12, hazardRatio = 0.7, directionUpper = FALSE, accrualTime = c(0, 24),
        maxNumberOfSubjects = 400, plannedEvents = seq(50, 250, 50), maxNumberOfIterations = trials, seed = 1
      )
      c(run$overallReject, run$expectedNumberOfSubjects)
    }
  })
)

arguments <- commandArgs(trailingOnly = TRUE)
workload <- workloads[[arguments[1]]]
peer <- workload[[1]]
if (!suppressMessages(requireNamespace(peer, quietly = TRUE))) quit(status = 3)
simulate <- workload[[3]]()
cpu_seconds <- function(expression) sum(system.time(expression)[1:2])

invisible(simulate(workload[[2]]))
trials <- ceiling(workload[[2]] * as.numeric(arguments[2]) / cpu_seconds(simulate(workload[[2]])))
seconds <- cpu_seconds(figures <- simulate(trials))
cat(sprintf("\n%s %s,%d,%f,%f,%f\n", peer, packageVersion(peer), trials, seconds, figures[1], figures[2]))
