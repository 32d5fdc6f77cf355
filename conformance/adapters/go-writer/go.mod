module ptformat-go-writer

go 1.21
