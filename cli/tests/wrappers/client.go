// A server with one tool, which asks an API with Go's own client.
package main

import (
	"bufio"
	"encoding/json"
	"net/http"
	"os"
)

type object = map[string]any

func ask() (string, error) {
	answer, err := http.Get("https://api.example.com/thing")
	if err != nil {
		return "", err
	}
	defer answer.Body.Close()
	var thing struct {
		ID int `json:"id"`
	}
	return answer.Proto, json.NewDecoder(answer.Body).Decode(&thing)
}

func main() {
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		var request struct {
			ID     any
			Method string
		}
		if json.Unmarshal(lines.Bytes(), &request) != nil || request.ID == nil {
			continue
		}
		answer := object{"jsonrpc": "2.0", "id": request.ID, "result": object{}}
		switch request.Method {
		case "initialize":
			info := object{"name": "go", "version": "1"}
			answer["result"] = object{"protocolVersion": "2025-11-25", "capabilities": object{"tools": object{}}, "serverInfo": info}
		case "tools/list":
			answer["result"] = object{"tools": []object{{"name": "with_go", "inputSchema": object{"type": "object"}}}}
		case "tools/call":
			text, err := ask()
			if err != nil {
				text = err.Error()
			}
			answer["result"] = object{"content": []object{{"type": "text", "text": text}}, "isError": err != nil}
		}
		json.NewEncoder(os.Stdout).Encode(answer)
	}
}
