module github.com/weir/weir/bench

go 1.26.0
