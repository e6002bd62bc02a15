set.seed(1)
visits <- data.frame(id = rep(1:60, each = 6), day = c(0, 400, sample(0:400, 358, replace = TRUE)))
visits$arm <- factor(c("placebo", "drug")[1 + visits$id %% 2], c("unused", "placebo", "drug"))
visits$y <- rnorm(60)[visits$id] * (1 + visits$day / 400) + (visits$arm == "drug") + rnorm(360, sd = 0.2)
visits$z <- visits$y / 2 + rnorm(360, sd = 0.2)
visits$outcome <- ave(visits$y, visits$id) + rnorm(60, sd = 0.1)[visits$id]

fit_to <- function(data, ...) fpca(data, "id", "day", "y", ...)
clean <- fit_to(visits)
