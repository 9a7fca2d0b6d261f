# Writes the files of test/fixtures/labels into the folder given.
folder <- commandArgs(trailingOnly = TRUE)[1]
subjects <- data.frame(
  id = structure(c("a", "b"), label = "Subject"),
  size = structure(c(1.5, NA), label = "Größe \"年齢\"")
)
subjects$sex <- haven::labelled(c(1, 2), c(Male = 1, Female = 2), label = "Sex")
suppressWarnings(haven::write_sas(subjects, file.path(folder, "haven.sas7bdat")))

attr(subjects, "label") <- "Two subjects"
# Objects that data.table and other packages leave among the attributes.
attr(subjects, "others") <- list(1:9, 1i, quote(f(x)), new("externalptr"), sort(c("b", "a")), NA_character_)
arrow::write_parquet(subjects, file.path(folder, "r_arrow.parquet"))

# arrow compresses the metadata once it passes 100 KB.
attr(subjects, "padding") <- strrep("x", 200000)
arrow::write_parquet(subjects, file.path(folder, "r_arrow_compressed.parquet"))
