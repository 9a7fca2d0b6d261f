# Checks that haven finds in our exports the codebook of the files that they were loaded from.
folder <- commandArgs(trailingOnly = TRUE)[1]
at <- function(name) file.path(folder, name)
said <- function(column, names) {
  kept <- lapply(attributes(column)[intersect(names, names(attributes(column)))], unclass)
  if (!is.null(kept$labels)) kept$labels <- kept$labels[order(names(kept$labels))]
  kept
}
agree <- function(given, back, names) {
  for (name in names(given)) {
    same <- all.equal(said(given[[name]], names), said(back[[name]], names))
    if (!isTRUE(same)) stop(name, ": ", paste(same, collapse = "; "))
  }
}

codes <- c("labels", "na_values", "na_range")
spss <- haven::read_sav(at("in.sav"), user_na = TRUE)
agree(spss, haven::read_sav(at("out.sav"), user_na = TRUE), c(codes, "format.spss"))
parquet <- arrow::read_parquet(at("sav.parquet"))
agree(spss, parquet, codes)
stopifnot(
  inherits(parquet$q, "haven_labelled"),
  inherits(parquet$site, "haven_labelled"),
  identical(as.character(haven::as_factor(parquet$q)), c("Yes", "2", "Refusé")),
  identical(is.na(parquet$q), c(FALSE, FALSE, TRUE))
)

stata <- haven::read_dta(at("out.dta"))
agree(haven::read_dta(at("in.dta")), stata, c("labels", "format.stata"))
stopifnot(identical(haven::na_tag(stata$q), c(NA, "a", "z")))
agree(haven::read_xpt(at("in.xpt")), haven::read_xpt(at("out.xpt")), "format.sas")
