module go-writer

go 1.22
