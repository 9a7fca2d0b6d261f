# Checks that R gets the rows and the labels of the files that check_with_r.py exported into the folder given.
folder <- commandArgs(trailingOnly = TRUE)[1]
readers <- list(
  parquet = arrow::read_parquet,
  parquet = function(path) as.data.frame(arrow::open_dataset(path)),
  xpt = haven::read_xpt,
  sav = haven::read_sav,
  dta = haven::read_dta
)
for (i in seq_along(readers)) {
  visits <- readers[[i]](file.path(folder, paste0("visits.", names(readers)[i])))
  stopifnot(
    nrow(visits) == 5000,
    identical(attr(visits, "label"), "Visits {x}"),
    identical(attr(visits$id, "label"), "Subject's number"),
    identical(attr(visits$text, "label"), "Größe \"年齢\" \\ ok"),
    is.null(attr(visits$ratio, "label")),
    visits$text[2] == " é年",
    visits$ratio[1] == -9 / 7,
    visits$day[2] == as.Date("1950-01-10"),
    is.na(visits$day[6]),
    as.numeric(visits$clock[8]) %% 86400 == 7,
    as.numeric(visits$moment[1]) == as.numeric(as.POSIXct("1959-12-31 23:00:00", tz = "UTC"))
  )
}
