# Answers the requests of rscript.py until its pipe closes: Rscript serve.R REQUESTS REPLIES
# All is local, so that the scripts that it runs can neither see nor replace any of it.
local({
  pipes <- commandArgs(trailingOnly = TRUE)
  requests <- file(pipes[1], "rb", raw = TRUE)
  replies <- file(pipes[2], "wb", raw = TRUE)

  # A value travels as its kind, its length and its content. Lists alternate names and values.
  kinds <- c("null", "numbers", "flags", "text", "list")

  receive <- function() {
    head <- readBin(requests, "integer", 2)
    if (length(head) < 2) quit(save = "no")
    size <- head[2]
    switch(kinds[head[1] + 1],
      null = NULL,
      numbers = readBin(requests, "double", size),
      flags = readBin(requests, "double", size) != 0,
      text = `Encoding<-`(rawToChar(readBin(requests, "raw", size)), "UTF-8"),
      list = {
        pairs <- lapply(seq_len(size), function(i) list(name = receive(), value = receive()))
        values <- lapply(pairs, `[[`, "value")
        labels <- vapply(pairs, `[[`, "", "name")
        is_vector <- size > 0 && all(lengths(values) == 1) && all(vapply(values, is.atomic, TRUE))
        if (any(nzchar(labels))) setNames(values, labels) else if (is_vector) unlist(values) else values
      }
    )
  }

  send <- function(value) {
    announce <- function(kind, size) writeBin(c(match(kind, kinds) - 1L, size), replies)
    if (is.list(value)) {
      announce("list", length(value))
      for (name in names(value)) {
        send(name)
        send(value[[name]])
      }
    } else if (is.character(value)) {
      bytes <- charToRaw(enc2utf8(paste(value, collapse = "\n")))
      announce("text", length(bytes))
      writeBin(bytes, replies)
    } else {
      announce("numbers", length(value))
      writeBin(as.double(value), replies)
    }
  }

  is_call_to <- function(code, names) is.call(code) && is.name(code[[1]]) && as.character(code[[1]]) %in% names

  # The first argument of every call in `code` to one of `functions`.
  first_arguments <- function(code, functions) {
    if (!is.recursive(code)) return(character())
    inner <- unlist(lapply(as.list(code), first_arguments, functions))
    is_named <- is_call_to(code, functions) && length(code) > 1 && is.null(code$character.only)
    if (is_named && !is.call(code[[2]])) c(as.character(code[[2]]), inner) else inner
  }

  # Every call in `code` that reads more code from a file, such as source("a.R") or Rcpp::sourceCpp("a.cpp").
  readers <- c("source", "sys.source", "dget", "sourceCpp")
  reading_calls <- function(code) {
    if (!is.recursive(code)) return(list())
    inner <- unlist(lapply(as.list(code), reading_calls), recursive = FALSE)
    name <- if (is.call(code)) sub(".*:", "", deparse(code[[1]])[1]) else ""
    if (name %in% readers) return(c(list(code), inner))
    is_passed <- is.call(code) && any(vapply(as.list(code)[-1], identical, TRUE, quote(source)))
    if (is_passed && grepl("apply$|^Map$|^walk$|^map$", name)) c(list(call("source", code)), inner) else inner
  }

  # The path that such a call reads, or NULL unless it is made of plain strings.
  path_joiners <- list2env(mget(c("file.path", "paste0", "paste"), baseenv()), parent = emptyenv())
  path_read_by <- function(call) {
    argument <- if (is.null(call$file)) call[2][[1]] else call$file
    tryCatch(eval(argument, path_joiners), error = function(error) NULL)
  }

  # Add to `found` the code of all that `code` sources, whose relative paths start in `folder`.
  trace_sources <- function(code, found, folder = ".") {
    for (call in reading_calls(code)) {
      path <- path_read_by(call)
      if (!is.character(path)) {
        found$untraced <- c(found$untraced, deparse(call[2][[1]])[1])
        next
      }
      if (folder != "." && !grepl("^[/~]", path)) path <- file.path(folder, path)
      if (path %in% names(found$code)) next
      is_r <- !grepl("sourceCpp", deparse(call[[1]])[1])
      found$code[[path]] <- if (!file.exists(path)) "" else if (is_r) read_code(path) else readLines(path)
      found <- trace_sources(found$code[[path]], found, if (isTRUE(call$chdir)) dirname(path) else folder)
    }
    found
  }

  read_code <- function(path) parse(path, keep.source = FALSE, encoding = "UTF-8")

  # A script is read once, so what is described is what runs. Its method is the last function that it defines.
  scripts <- new.env()
  read_script <- function(path) {
    if (is.null(scripts[[path]])) {
      code <- read_code(path)
      values <- lapply(code, function(line) if (is_call_to(line, c("<-", "="))) line[[3]] else line)
      definitions <- Filter(function(value) is_call_to(value, "function"), values)
      if (length(definitions) == 0) stop("it defines no function")
      scripts[[path]] <- list2env(list(code = code, definition = definitions[[length(definitions)]]))
    }
    scripts[[path]]
  }

  inspect <- function(request) {
    script <- read_script(request$path)
    sourced <- trace_sources(script$code, list(code = list()))
    code <- do.call(c, c(list(script$code), unname(sourced$code)))
    optional <- first_arguments(code, "requireNamespace")
    used <- union(first_arguments(code, c("library", "require", "::", ":::")), optional)
    version <- function(name) if (nzchar(system.file(package = name))) format(packageVersion(name)) else ""
    versions <- sapply(c("base", used), version, simplify = FALSE)
    list(
      code = unlist(lapply(c(code, read_code(request$server)), deparse, control = "exact")),
      parameters = as.character(names(script$definition[[2]])),
      packages = versions,
      sourced = as.character(names(sourced$code)),
      untraced = as.character(sourced$untraced),
      missing = as.character(setdiff(names(Filter(Negate(nzchar), versions)), optional))
    )
  }

  timed_call <- function(method, request) {
    offered <- request$inputs[names(request$inputs) %in% names(formals(method))]
    arguments <- c(offered, request$options)
    # By name, or an error message would print all the data.
    call <- as.call(c(quote(method), sapply(names(arguments), as.name, simplify = FALSE)))
    set.seed(request$inputs$seed)
    start <- proc.time()
    result <- eval(call, arguments, environment())
    seconds <- sum((proc.time() - start)[c("user.self", "sys.self")])
    if (!is.list(result)) result <- list(mean = result)
    result <- Filter(Negate(is.null), as.list(result)[request$fields])
    if (!all(vapply(result, is.numeric, TRUE))) stop("the function must return numbers")
    list(result = result, seconds = seconds)
  }

  run <- function(request) {
    script <- read_script(request$path)
    if (is.null(script$method)) {
      home <- new.env(parent = globalenv())
      eval(script$code, home)
      script$method <- compiler::cmpfun(eval(script$definition, home))
      first <- timed_call(script$method, request)  # loads and compiles what the method needs
      if (!is.null(first$result$cpu_seconds)) return(first)
    }
    timed_call(script$method, request)
  }

  options(warn = 1)
  repeat {
    request <- receive()
    answer <- list(inspect = inspect, run = run)[[request$action]]
    reply <- tryCatch(answer(request), error = function(error) list(error = conditionMessage(error)))
    flush(stdout())
    send(reply)
    flush(replies)
  }
})
