# fdapace's helpers that make lists of times and values.

MakeFPCAInputs <- function(IDs = NULL, tVec, yVec, na.rm = FALSE, sort = FALSE, deduplicate = FALSE) {
  if (is.null(IDs)) {
    if (!is.matrix(yVec) || ncol(yVec) != length(tVec)) refuse("Without IDs, yVec needs a column for each of tVec.")
    return(MakeFPCAInputs(c(row(yVec)), tVec[col(yVec)], c(yVec), na.rm, sort, deduplicate))
  }
  if (length(unique(lengths(list(IDs, tVec, yVec)))) > 1) refuse("IDs, tVec and yVec must have the same length.")
  complete <- !is.na(IDs) & !is.na(tVec)
  if (!na.rm && !all(complete)) refuse("IDs or tVec has NA. Pass na.rm = TRUE to leave those rows out.")
  rows <- which(complete & !(na.rm & is.na(yVec)))
  keys <- if (inherits(IDs, "integer64")) as.character(IDs[rows]) else IDs[rows]
  groups <- unname(split(rows, match(keys, unique(keys))))
  Lid <- lapply(groups, function(own) unname(IDs[own[1]]))
  if (sort) groups <- lapply(groups, function(own) own[order(tVec[own])])
  Lt <- lapply(groups, function(own) tVec[own])
  Ly <- lapply(groups, function(own) yVec[own])
  if (deduplicate) {
    Ly <- Map(function(t, y) as.vector(tapply(y, match(t, unique(t)), mean)), Lt, Ly)
    Lt <- lapply(Lt, unique)
  }
  list(Lid = Lid, Ly = Ly, Lt = Lt)
}

Sparsify <- function(samp, pts, sparsity, aggressive = FALSE, fragment = FALSE) {
  honour(list(aggressive = aggressive, fragment = fragment), list(aggressive = FALSE, fragment = FALSE))
  if (!is.matrix(samp) || ncol(samp) != length(pts)) refuse("samp must be a matrix with a column for each of pts.")
  if (!length(sparsity) || !all(sparsity %in% seq_along(pts))) refuse("sparsity must be from 1 to ", length(pts), ".")
  counts <- sparsity[sample.int(length(sparsity), nrow(samp), replace = TRUE)]
  seen <- lapply(counts, function(count) sort(sample.int(length(pts), count)))
  list(Lt = lapply(seen, function(own) pts[own]), Ly = lapply(seq_along(seen), function(i) samp[i, seen[[i]]]))
}

# `allowed` has the values that each option may take, or NULL for any. Whatever else is given is an error.
honour <- function(options, allowed) {
  if (length(options) && !all(nzchar(names(options) %or% ""))) refuse("Every option needs its name.")
  for (name in names(Filter(Negate(is.null), options))) {
    if (!name %in% names(allowed)) refuse("loeve does not honour fdapace's option ", name, ". See ?FPCA.")
    values <- allowed[[name]]
    if (!is.null(values) && !(length(options[[name]]) == 1 && options[[name]] %in% values)) {
      refuse("loeve honours fdapace's option ", name, " only as ", paste(values, collapse = " or "), ". See ?FPCA.")
    }
  }
  Filter(Negate(is.null), options)
}
